"""Whether a map's clusters are real. t-SNE can tear one cloud into pieces, but not in the same places twice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eyefold.core.findings import Table
from eyefold.core.splits import derive_seed
from eyefold.engine.cluster_map import ClusterMap, MapSettings, cluster_afresh, first_visits
from eyefold.engine.table_model import side_by_side, who
from eyefold.stats.agreement import adjusted_rand
from eyefold.studies.protocol import MAIN, Evidence
from eyefold.studies.wording import number

NO_STRUCTURE = "No cluster structure was found"
SEEDS = 4
# Hennig (2007) counts a cluster as stable from this mean Jaccard index on.
STABLE = 0.75


@dataclass(frozen=True)
class Stability:
    rands: pd.DataFrame  # a row per other map: `changed`, `clusters`, `ari`
    jaccards: pd.DataFrame  # a row per other map, a column per cluster

    @classmethod
    def of(cls, settings: MapSettings, evidence: Evidence) -> "Stability":
        """Against maps of the same eyes from other seeds, and the folds' maps, which each leave some patients out."""
        model: ClusterMap = evidence.final
        trained, seeds = evidence.trained[MAIN], [derive_seed(evidence.seed, 5, each) for each in range(SEEDS)]
        again = side_by_side(lambda seed: cluster_afresh(settings, model.scores, seed)[-1] + 1, seeds)
        pairs = [("seed", model.members, other) for other in again]
        eyes = pd.MultiIndex.from_frame(who(first_visits(evidence.cohort)))
        for split, fold in zip(trained.splits, trained.models, strict=True):
            shared = eyes.get_indexer(pd.MultiIndex.from_frame(who(first_visits(evidence.cohort.take(split.train)))))
            pairs.append(("patients", model.members[shared[shared >= 0]], fold.members[shared >= 0]))
        rands = [(changed, other.max(), adjusted_rand(own, other)) for changed, own, other in pairs]
        return cls(
            pd.DataFrame(rands, columns=["changed", "clusters", "ari"]),
            pd.DataFrame([_best_overlaps(own, other) for _, own, other in pairs], columns=range(1, len(model.limits))),
        )

    @property
    def stable(self) -> list[int]:
        """The clusters that come back under both kinds of change."""
        worst = self.jaccards.groupby(self.rands["changed"]).mean().min()
        return list(worst.index[worst >= STABLE])

    def caution(self) -> str | None:
        count = self.jaccards.shape[1]
        if count < 2:
            return f"{NO_STRUCTURE}: the eyes form one cloud or none, so the map gives no stages."
        if len(self.stable) < 2:
            return (
                f"{NO_STRUCTURE}: the map's {count} clusters change with the seed or the patients, so they are not "
                "stages."
            )
        unstable = ", ".join(str(each) for each in self.jaccards if each not in self.stable)
        return (
            f"These clusters change with the seed or the patients, and may be artefacts: {unstable}."
            if unstable
            else None
        )

    def table(self) -> Table:
        data, shown = self.rands.join(self.jaccards.add_prefix("jaccard_")), {}
        for changed, own in self.rands.groupby("changed", sort=False):
            shown[f"Other {'seeds' if changed == 'seed' else 'resamples'} ({len(own)})"] = {
                "Clusters found": f"{own['clusters'].min()} to {own['clusters'].max()}",
                "Adjusted Rand index": f"{number(own['ari'].mean())} (lowest {number(own['ari'].min())})",
            } | {
                f"Cluster {each}, Jaccard index": number(value)
                for each, value in self.jaccards.loc[own.index].mean().items()
            }
        caption = (
            "Mean agreement with maps made again from another random start, or without one fold's patients. A cluster "
            f"counts as stable if its Jaccard index with its best match is {STABLE} or more in both."
        )
        return Table("stability", caption, data, pd.DataFrame(shown).reset_index(names="Measure"))


def _best_overlaps(own: np.ndarray, other: np.ndarray) -> dict[int, float]:
    table = pd.crosstab(own, other)
    jaccards = table / (table.sum(axis=1).to_numpy()[:, None] + table.sum(axis=0).to_numpy() - table)
    return jaccards.drop(columns=0, errors="ignore").max(axis=1).fillna(0).to_dict()
