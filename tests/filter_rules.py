"""A direct reading of the filter language, and strategies for its awkward cases."""

import operator

from hypothesis import strategies as st

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
LONG = "x" * 300
NUMBERS = [-1.5, -1, -0.0, 0, 1, 1.0, 2**53, 2**53 + 1, float(2**53), 2**64 - 1, -(2**63), 1e300]
STRINGS = ["", "1", "B", "a", "ab", "é", "\uffff", "😀", LONG, LONG + "a", LONG + "b", LONG[:255]]
FIELDS = ["a", "a.b", "'", LONG]
NAMES = ["1", "B", "a", "é", "😀", LONG]

ordered = st.sampled_from(NUMBERS + STRINGS)
scalars = ordered | st.sampled_from([True, False, None])
names = st.sampled_from(NAMES)
values = scalars | st.lists(scalars, max_size=3) | st.just({"b": 1})
items = st.fixed_dictionaries(
    {
        "id": names,
        "vector": st.just([1]),
        "labels": st.lists(names, max_size=2),
        "metadata": st.dictionaries(st.sampled_from(FIELDS), values),
    }
)


@st.composite
def operations(draw, operands, bounds):
    """A value, or an object of operators."""
    lists = st.lists(operands, max_size=3)
    kinds = dict.fromkeys(ORDERINGS, bounds) | {"$eq": operands, "$ne": operands}
    kinds |= {"$in": lists, "$nin": lists, "$exists": st.booleans()}
    chosen = draw(st.lists(st.sampled_from(list(kinds)), max_size=2))
    return {name: draw(kinds[name]) for name in chosen} or draw(operands)


conditions = st.dictionaries(
    st.sampled_from(FIELDS), operations(scalars, ordered), min_size=1, max_size=2
) | st.dictionaries(st.sampled_from(["$id", "$label"]), operations(names, names), min_size=1)
filters = st.recursive(
    conditions,
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(
            st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=2), min_size=1
        )
    ),
    max_leaves=3,
)


def comparable(first, second):
    kinds = {type(first), type(second)}
    return len(kinds) == 1 or kinds == {int, float}


def meets(present, value, name, operand):
    if name == "$exists":
        return present == operand
    if name in ("$ne", "$nin"):
        return not meets(present, value, {"$ne": "$eq", "$nin": "$in"}[name], operand)
    if name == "$in":
        return any(meets(present, value, "$eq", one) for one in operand)
    compare = ORDERINGS.get(name, operator.eq)
    elements = value if isinstance(value, list) else [value]
    return present and any(comparable(e, operand) and compare(e, operand) for e in elements)


def passes(item, filter_):
    fields = item["metadata"] | {"$id": item["id"]}
    fields |= {"$label": item["labels"]} if item["labels"] else {}
    fields |= {"$predicted_label": label} if (label := item.get("predicted_label")) else {}

    def holds(key, wanted):
        if key == "$not":
            return not passes(item, wanted)
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(item, part) for part in wanted)
        tests = wanted if isinstance(wanted, dict) else {"$eq": wanted}
        return all(meets(key in fields, fields.get(key), *test) for test in tests.items())

    return all(holds(*entry) for entry in filter_.items())
