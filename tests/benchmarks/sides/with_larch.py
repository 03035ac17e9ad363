"""larch, with its Numba engine."""

import larch as lx
from larch import P, X


def nested(frame, columns, nests):
    codes = {alt: code for code, alt in enumerate(frame["alt"].unique(), start=1)}
    rows = frame.assign(alt=frame["alt"].map(codes)).set_index(["case", "alt"])
    model = lx.Model(lx.Dataset.construct.from_idca(rows, crack=False), compute_engine="numba")
    model.utility_ca = sum(P(column) * X(column) for column in columns)
    model.choice_ca_var = "chosen"
    if "available" in frame:
        model.availability_ca_var = "available"
    for name, members in nests.items():
        model.graph.new_node(parameter=name, children=[codes[alt] for alt in members], name=name)
    model.set_cap(15)
    result = model.maximize_loglike(method="slsqp", quiet=True, stderr=True)  # faster than BHHH
    return result.loglike, model.pstderr
