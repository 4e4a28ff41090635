"""The one place that knows the methods by name."""

from sidelong.methods.fast.method import Fast
from sidelong.methods.klotskinet.schedule import Plan
from sidelong.methods.protocol import Method


def method(name: str, plan: Plan) -> Method:
    if name != "klotskinet":
        return Fast()
    from sidelong.methods.klotskinet.method import KlotskiNet

    return KlotskiNet(plan)
