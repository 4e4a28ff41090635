"""Bayesian networks as joint models, learned from rows or read from a BIF file, through pyAgrum."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from sidelong.errors import InputError, require
from sidelong.tabular.choices import Choice
from sidelong.tabular.columns import type_column
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped

gum: Any = require("pyagrum", "'sidelong[networks]'", "A Bayesian network")

MAX_LEARNED_COLUMNS = 100
_MAX_PARENTS = 4
_DECLARATION = re.compile(
    r"variable\s+(\"[^\"]+\"|[^\s{]+)\s*\{[^{}]*?type\s+discrete\s*\[\s*\d+\s*\]\s*\{([^}]*)\}"
)


@dataclass(frozen=True)
class Node:
    """A variable's place in a network. `levels` has a row for each state, with a 1 under its level."""

    name: str
    levels: np.ndarray


class Network:
    """A network that gives P(variables, target) exactly."""

    def __init__(self, net: Any, nodes: dict[str, Node], target: str) -> None:
        self._net, self._nodes, self._target = net, nodes, target

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        names = {self._net.idFromName(node.name): name for name, node in self._nodes.items()}
        return tuple(sorted((names[a], names[b]) for a, b in self._net.arcs() if a in names and b in names))

    def table(self, variables: Sequence[Variable]) -> np.ndarray:
        nodes = [self._nodes[name] for name in (*(variable.name for variable in variables), self._target)]
        wanted = {node.name for node in nodes}
        inference = gum.VariableElimination(self._net)
        inference.setNumberOfThreads(1)
        inference.addJointTarget(wanted)
        joint = inference.jointPosterior(wanted)
        axes = list(joint.names)[::-1]  # pyAgrum's arrays run from the last name to the first
        table = joint.toarray().transpose([axes.index(node.name) for node in nodes])
        for node in nodes:  # each product moves the first axis to the end
            table = np.tensordot(table, node.levels, axes=(0, 0))
        return table


def learn(variables: Sequence[Variable], target: Variable, rows: np.ndarray, method: str) -> Network:
    """Learn a network from `rows` by PC or by BIC score. A missing value is a state of its own."""
    if len(variables) > MAX_LEARNED_COLUMNS:
        raise InputError(
            f"A network is limited to {MAX_LEARNED_COLUMNS} columns. Leave some out with --ignore."
        )
    template, nodes, states = gum.BayesNet(), {}, {}
    for index, variable in enumerate([*variables, target]):
        size = variable.size + bool(variable.missing)
        nodes[variable.name] = node = Node(f"v{index}", np.eye(size, variable.size))
        states[node.name] = variable.codes[rows] % size
        template.add(gum.RangeVariable(node.name, "", 0, size - 1))
    with tempfile.TemporaryDirectory() as scratch:  # pyAgrum learns only from a file
        path = Path(scratch) / "levels.csv"
        pyarrow.csv.write_csv(pa.table(states), path)
        learner = gum.BNLearner(str(path), template)
    learner.setNumberOfThreads(1)
    learner.setMaxIndegree(_MAX_PARENTS)
    if method == "pc":
        learner.usePC().setPCMaxCondSetSize(_MAX_PARENTS)
    else:
        learner.useGreedyHillClimbing().useScoreBIC()
    try:
        structure = learner.learnDAG()
        learner.useScoreLog2Likelihood().useBDeuPrior(1.0)
        return Network(learner.learnParameters(structure), nodes, target.name)
    except gum.GumException as error:
        raise InputError(
            f"No network could be learned ({error}). Try fewer columns or fewer --bins."
        ) from error


def read_bif(path: Path) -> tuple[Any, dict[str, list[str]]]:
    """The network in a BIF file, and each variable's states."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in UTF-8. Save the network as BIF in UTF-8.") from error
    states = {match[1].strip('"'): _items(match[2]) for match in _DECLARATION.finditer(text)}
    # pyAgrum refuses states such as <5 and Asy/Patch, so each is given a plain name.
    aliases = {state: f"s{index}" for index, state in enumerate(sorted(set().union(*states.values())))}

    def renamed(match: re.Match[str]) -> str:
        return match[1] + ", ".join(aliases.get(state, state) for state in _items(match[2]))

    text = re.sub(r"(discrete\s*\[\s*\d+\s*\]\s*\{)([^}]*)", renamed, text)
    text = re.sub(r"([{;]\s*\()([^)]*)", renamed, text)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "network.bif"
        copy.write_text(text, encoding="utf-8")
        try:
            net = gum.loadBN(str(copy))
        except gum.GumException as error:
            reason = str(error).replace(str(copy), path.name).splitlines()[0]
            raise InputError(
                f"{path} is not a valid BIF file ({clipped(reason)}). Export it again."
            ) from error
    if not states or set(states) != net.names():
        raise InputError(f"{path} is not a BIF file of discrete variables. Export the network as BIF.")
    for name in states:
        if not np.allclose(net.cpt(name).toarray().sum(axis=-1), 1, atol=0.01):
            raise InputError(f"In {path}, the probabilities of {name!r} do not add up to 1. Correct them.")
    return net, states


def type_states(name: str, states: list[str], choice: Choice) -> tuple[Variable, Node]:
    """Type a network's variable by the names of its states, whose order in the file means nothing."""
    copies = 20  # of each state, so that none is taken for a rare value and joined to another
    choice = replace(choice, bins=choice.bins or len(states))
    variable = type_column(name, pa.array(np.repeat(states, copies)), choice)
    codes = variable.codes[::copies]
    levels = (codes[:, None] == np.arange(variable.size)).astype(float)
    return replace(variable, codes=codes[:0], missing=0, finer=None), Node(name, levels)


def _items(text: str) -> list[str]:
    parts = text.split(",") if "," in text else re.findall(r'"[^"]*"|\S+', text)
    return [part.strip().strip('"') for part in parts if part.strip()]
