# The propositions that are true together, sorted. Bare floor with no event raised has none.
string[] labels
