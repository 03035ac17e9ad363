"""xlogit on the CPU, with its default settings.

Its logit takes standard errors from the Hessian, as ours does. ``num_hess=False`` is faster, but
gives different ones, from the outer product of scores. Its mixed logit uses those by default.
"""

from xlogit import MixedLogit, MultinomialLogit


def _fit(model, frame, columns, **options):
    model.fit(
        X=frame[columns],
        y=frame["chosen"],
        varnames=columns,
        alts=frame["alt"].factorize()[0],  # text labels would double its time
        ids=frame["case"],
        avail=frame.get("available"),
        verbose=0,
        **options,
    )
    return model.loglikelihood, model.stderr


def logit(frame, columns, **options):
    return _fit(MultinomialLogit(), frame, columns, **options)


def mixed(frame, columns, draws):
    random = dict.fromkeys(columns, "n")
    return _fit(
        MixedLogit(), frame, columns, randvars=random, panels=frame["person"], n_draws=draws
    )
