"""A fitted tree with the meaning of its numbers: attributes, categories and classes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import types
from scipy.special import entr

from clusterspark.core.rows import Floats, Ints
from clusterspark.core.tree.nodes import NODE, Tree
from clusterspark.engine.attributes import Attribute
from clusterspark.engine.columns import Form
from clusterspark.ml.persistence import State

_SAVED_FIELDS = (
    "left",
    "attribute",
    "threshold",
    "missing_left",
    "saw_missing",
    "first_member",
    "end_member",
    "rows",
)


class Learnt(NamedTuple):
    tree: Tree
    """Compact, with counts in the user's weights."""
    features: list[Attribute]
    label: Attribute
    label_type: types.DataType
    form: Form

    @staticmethod
    def of(
        tree: Tree, attributes: Sequence[Attribute], label_type: types.DataType, form: Form
    ) -> "Learnt":
        """Keeps only the categories that a split names. The last attribute is the label."""
        sizes = tree.nodes["end_member"] - tree.nodes["first_member"]
        owners, members, features = (
            np.repeat(tree.nodes["attribute"], sizes),
            tree.members.copy(),
            [],
        )
        for place, feature in enumerate(attributes[:-1]):
            if feature.categorical:
                named, members[owners == place] = np.unique(
                    members[owners == place], return_inverse=True
                )
                feature = replace(feature, categories=tuple(feature.categories[c] for c in named))
            features.append(feature)
        return Learnt(tree._replace(members=members), features, attributes[-1], label_type, form)

    @property
    def splits(self) -> Ints:
        return np.flatnonzero(self.tree.nodes["left"])

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.tree.nodes["left"] == 0)

    def members(self, node: int) -> list[float | str]:
        """The keys that go left."""
        record = self.tree.nodes[node]
        codes = self.tree.members[record["first_member"] : record["end_member"]]
        return [self.features[record["attribute"]].categories[code] for code in codes]

    def training_accuracy(self) -> float:
        return float(self.tree.counts[self.leaves].max(axis=1).sum() / self.tree.counts[0].sum())

    def importances(self, entropy: bool) -> Floats:
        """Each feature's share of the fall in impurity."""
        weights = self.tree.counts.sum(axis=1)
        shares = self.tree.counts / weights[:, None]
        impurity = weights * (entr(shares) if entropy else shares * (1 - shares)).sum(axis=1)
        splits = self.tree.nodes[self.splits]
        falls = impurity[self.splits] - impurity[splits["left"]] - impurity[splits["left"] + 1]
        by_feature = np.bincount(splits["attribute"], falls.clip(0), len(self.features))
        return by_feature / (by_feature.sum() or 1.0)

    def state(self) -> State:
        facts = {
            "features": [asdict(feature) for feature in self.features],
            "label": asdict(self.label),
            "labelType": types.StructField("label", self.label_type).jsonValue(),
            "form": self.form,
        }
        arrays = {f"nodes.{name}": self.tree.nodes[name] for name in _SAVED_FIELDS}
        return State(facts, arrays | {"counts": self.tree.counts.T, "members": self.tree.members})

    @staticmethod
    def from_state(state: State) -> "Learnt":
        def attribute(saved: dict[str, Any]) -> Attribute:
            return replace(Attribute(**saved), categories=tuple(saved["categories"]))

        facts, arrays = state
        nodes = np.zeros(len(arrays["nodes.left"]), NODE)
        for name in _SAVED_FIELDS:
            nodes[name] = arrays[f"nodes.{name}"]
        return Learnt(
            Tree(nodes, arrays["counts"].T.copy(), arrays["members"]),
            [attribute(feature) for feature in facts["features"]],
            attribute(facts["label"]),
            types.StructField.fromJson(facts["labelType"]).dataType,
            facts["form"],
        )
