"""`explain`: scores for the atoms of a SMILES as the user wrote it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rdkit import Chem

from zoo import pages
from zoo.data.molecules import atoms_as_written, from_smiles
from zoo.errors import ZooError
from zoo.files import replacing, write_csv, write_json, write_text
from zoo.infer.attribution import attention_maps, shapley_scores
from zoo.infer.drawing import MOST_ATOMS, draw
from zoo.infer.predictor import Ensemble, Network, Predictor, as_predictor

SUFFIXES = (".html", ".svg", ".png", ".csv", ".json")


@dataclass
class Explanation:
    smiles: str
    atoms: list[str]  # their elements, in the order written
    targets: list[str]  # for a multiclass task, each with its predicted class
    prediction: np.ndarray  # [targets]
    baseline: np.ndarray  # [targets]
    scores: np.ndarray  # [atoms, targets]; they add up to prediction - baseline
    attention: np.ndarray | None  # [layers, heads, 1 + atoms, 1 + atoms], the token first

    def grid(self) -> list[list[str]]:
        names = [f"{number} {element}" for number, element in enumerate(self.atoms)]
        lines = zip(
            [*names, "baseline", "prediction"],
            [*self.scores, self.baseline, self.prediction],
            strict=True,
        )
        return [
            ["atom", *self.targets],
            *([name, *(f"{v:.6g}" for v in row)] for name, row in lines),
        ]


def explain(
    model: str | Path | Predictor, smiles: str, out: str | Path | None = None
) -> Explanation:
    """`out` may be a page (.html), a picture (.svg, .png) or numbers (.csv, .json)."""
    if out and Path(out).suffix.lower() not in SUFFIXES:
        raise ZooError(f"The output should end in one of {', '.join(SUFFIXES)}; {out} does not.")
    predictor, graph = as_predictor(model), from_smiles(smiles)
    if graph.num_nodes() > MOST_ATOMS:
        raise ZooError(
            f"explain takes up to {MOST_ATOMS} atoms, and this has {graph.num_nodes():,}."
        )
    prediction, targets = predictor.predict_values([smiles])[0], predictor.targets
    scores, baseline = _scores(predictor, graph)
    if classes := predictor.task.classes:
        chosen = (..., np.arange(len(targets)), prediction.argmax(axis=1))
        targets = [f"{target}: {classes[n]}" for target, n in zip(targets, chosen[2], strict=True)]
        scores, baseline, prediction = scores[chosen], baseline[chosen], prediction[chosen]
    molecule, node_of_atom = atoms_as_written(smiles)
    scores = scores[node_of_atom]
    # Equivalent atoms differ only by sampling noise.
    symmetry = np.array(Chem.CanonicalRankAtoms(molecule, breakTies=False))
    scores = np.stack([scores[symmetry == each].mean(axis=0) for each in symmetry])
    first = predictor.members[0] if isinstance(predictor, Ensemble) else predictor
    attention = attention_maps(first, graph) if isinstance(first, Network) else None
    if attention is not None:
        rows = np.append(0, node_of_atom + 1)
        attention = attention[:, :, rows][:, :, :, rows]
    atoms = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    found = Explanation(smiles.strip(), atoms, targets, prediction, baseline, scores, attention)
    if out:
        _write(found, Path(out).expanduser())
    return found


def _scores(predictor: Predictor, graph: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(predictor, Network):
        return shapley_scores(predictor, graph)
    if not isinstance(predictor, Ensemble):
        raise ZooError("Trees read whole-molecule descriptors, so they have no scores for atoms.")
    scores, baselines = zip(*(_scores(member, graph) for member in predictor.members), strict=True)
    return np.average(scores, 0, predictor.weights), np.average(baselines, 0, predictor.weights)


def _write(found: Explanation, out: Path) -> None:
    match out.suffix.lower():
        case ".csv":
            write_csv(out, found.grid())
        case ".json":
            write_json(out, {key: np.asarray(value).tolist() for key, value in vars(found).items()})
        case ".svg":
            write_text(out, draw(found.smiles, found.scores[:, 0]))
        case ".png":
            with replacing(out) as partial:
                partial.write_bytes(draw(found.smiles, found.scores[:, 0], png=True))
        case _:
            pages.write_page(out, found.smiles, _blocks(found))


def _blocks(found: Explanation) -> list[str]:
    blocks = [
        pages.paragraph(
            "Red atoms raise the prediction and blue ones lower it. The scores add up to the "
            "prediction less the baseline: that of the same skeleton with every atom blank."
        )
    ]
    for target, value, scores in zip(found.targets, found.prediction, found.scores.T, strict=True):
        blocks += [
            pages.heading(f"{target}: {value:.4g}"),
            pages.picture(draw(found.smiles, scores), target),
        ]
    blocks.append(pages.table(found.grid()))
    if found.attention is not None:
        rows = -(-len(found.attention) // 4)
        figure = Figure((11, 2.9 * rows), layout="constrained")
        for layer, heads in enumerate(found.attention):
            axes, last = figure.add_subplot(rows, 4, layer + 1), len(found.atoms) - 0.5
            axes.imshow(heads.mean(axis=0), cmap="Blues", extent=(-1.5, last, last, -1.5))
            axes.set(title=f"attention layer {layer + 1}", xlabel="key", ylabel="query")
            axes.locator_params(integer=True)
        note = "The mean over the heads; darker is more. Atom -1 is the token."
        blocks += [
            pages.heading("Attention"),
            pages.paragraph(note),
            pages.plot(figure, "Attention"),
        ]
    return blocks
