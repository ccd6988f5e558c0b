"""The hashing papers' protocol: split a labelled set, train, and score the served rankings."""
