"""The rows of Wang et al. (2018) by name. The registry knows them too, but loading it imports torch."""

TABLE_1 = ("pmn_g", "pmn", "pn_g", "pn", "mn", "logreg", "logreg_analogies")
ABLATED_LEARNERS = ("pn", "pmn")
#: Suffixes, in the order that section 6.2 takes them.
ABLATIONS = ("gaussian", "gaussian_tr", "dropout", "weighted", "init_g", "analogies", "det_g", "det_g_tr")

GROUPS = {
    "all": ("*",),
    "paper": TABLE_1,
    "ablations": tuple(
        name for plain in ABLATED_LEARNERS for name in (plain, *(f"{plain}_{suffix}" for suffix in ("g", *ABLATIONS)))
    ),
}
