"""Judge measurements against their targets, and lay them out in Markdown."""

from .runner import Measurement

COLUMNS = [
    "Benchmark",
    "Peer",
    "Our s (first / best)",
    "Peer s (first / best)",
    "Ratio (first / best)",
    "Target",
    "Our MB",
    "Peer MB",
    "Our log-lik.",
    "Peer log-lik.",
    "Result",
]

# Optimisers stop at slightly different points, so objectives agree only to this relative error.
TOLERANCE = 1e-5


def header():
    return _line(COLUMNS) + "\n" + _line(["---"] * len(COLUMNS))


def row(benchmark, ours, peer):
    """Format one comparison. A side that did not run is given as the reason why."""
    is_mse = benchmark.ours.function == "least_squares"
    our_seconds, our_memory, our_objective = _cells(ours, is_mse, benchmark.design_bytes)
    peer_seconds, peer_memory, peer_objective = _cells(peer, is_mse)
    sides = {"ours": ours, "peer": peer}
    absent = [f"{who} {side}" for who, side in sides.items() if not isinstance(side, Measurement)]
    remarks = absent or list(_shortfalls(benchmark, ours, peer, is_mse)) or ["met"]
    return _line(
        [
            benchmark.name,
            f"{benchmark.peer.package} {getattr(peer, 'version', '')}".strip(),
            our_seconds,
            peer_seconds,
            "" if absent else f"{peer.first / ours.first:.1f}× / {peer.best / ours.best:.1f}×",
            _target(benchmark),
            our_memory,
            peer_memory,
            our_objective,
            peer_objective,
            "; ".join(remarks),
        ]
    )


def _cells(side, is_mse, design_bytes=None):
    if not isinstance(side, Measurement):
        return "", "", ""
    memory = "" if side.memory is None else f"{side.memory / 1e6:.0f}"
    if memory and design_bytes:
        memory += f" ({side.memory / design_bytes:.1f}× design)"
    objective = f"MSE {side.objective:.6f}" if is_mse else f"{side.objective:.3f}"
    return f"{side.first:.3g} / {side.best:.3g}", memory, objective


def _target(benchmark):
    parts = [
        (benchmark.target, "{}×"),
        (benchmark.aim, "aim {}×"),
        (benchmark.max_designs, "memory ≤ {}× design"),
        (benchmark.max_memory_share, "memory ≤ {}× peer's"),
    ]
    return ", ".join(template.format(value) for value, template in parts if value)


def _shortfalls(benchmark, ours, peer, is_mse):
    # Repeats set the verdict, so that a peer's one-off compilation does not count against it.
    if peer.best / ours.best < benchmark.target:
        yield "too slow"
    limits = [
        (benchmark.max_designs, benchmark.design_bytes),
        (benchmark.max_memory_share, peer.memory),
    ]
    if ours.memory and any(share and ours.memory > share * size for share, size in limits):
        yield "too much memory"
    gain = (peer.objective - ours.objective) if is_mse else (ours.objective - peer.objective)
    if benchmark.same_likelihood and gain < -TOLERANCE * abs(peer.objective):
        yield "our fit is worse"
    for who, side in [("ours", ours), ("peer", peer)]:
        errors = [abs(side.objective / optimum - 1) for optimum in benchmark.optima]
        if errors and min(errors) > TOLERANCE:
            yield f"{who} not at a known maximum"


def _line(cells):
    return "| " + " | ".join(cells) + " |"
