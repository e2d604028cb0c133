"""Every method, in the order that users see them."""

from difflib import get_close_matches

from rarecast_models.catalogue import auto, baboost, c45, ded_knn, ensembles, ksid, standard
from rarecast_models.catalogue.entry import Method
from rarecast_models.errors import InputError

# Choosing one of these gives its paper's behaviour, so their goal is `native` by default.
PUBLISHED = (ksid.METHOD, baboost.METHOD, c45.TREE, c45.SAMPLING, ded_knn.METHOD)

METHODS = {
    method.name: method
    for method in (auto.METHOD, *PUBLISHED, *standard.METHODS, *ensembles.METHODS)
}
DEFAULT_METHOD = auto.METHOD.name


def find_method(name: str) -> Method:
    if name in METHODS:
        return METHODS[name]
    near = get_close_matches(name.lower(), METHODS, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(
        "unknown_method", f"There is no method {name!r}.{hint} Choose from {', '.join(METHODS)}."
    )
