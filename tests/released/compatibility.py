"""Which changes to a surface would break a program written for a release."""

MISSING = "nothing"


def breaks(released, today):
    """One line for each. Additions are allowed, unless callers have to supply them."""
    found = [f"{path} is gone" for path in released if path not in today]
    for path, facts in today.items():
        was_called = path.rpartition(" > ")[0] in released
        if facts.get("required") and was_called and not released.get(path, {}).get("required"):
            found.append(f"{path} is now required")
        for fact, promised in released.get(path, {}).items():
            if not _is_kept(fact, promised, now := facts.get(fact, MISSING)):
                found.append(f"{path}: {fact} was {promised!r}, and is {now!r}")
    return found


def _is_kept(fact, promised, now):
    match fact:
        case "required":
            return True
        case "bases":
            return set(promised) <= set(now)
        case "takes":
            return now is MISSING or _covers(now, promised)
        case "gives":
            return _covers(promised, now)
        case _:
            return now == promised


def _covers(wider, narrower):
    """`string` covers the choice `string:exact`, and `any` covers everything."""
    return all({"any", kind, kind.partition(":")[0]} & set(wider) for kind in narrower)
