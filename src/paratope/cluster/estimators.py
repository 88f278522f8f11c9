"""The clustering algorithms as scikit-learn estimators."""

from typing import Any

from sklearn.base import ClusterMixin

from paratope.cluster.ainet import AiNetModel
from paratope.cluster.clonalg import ClonalgModel
from paratope.cluster.isis import IsisModel
from paratope.cluster.ra import RaIsisModel
from paratope.data.estimator import Estimator


class Isis(ClusterMixin, Estimator, IsisModel):
    """An independent single immune system: antibodies that each match one or more antigens.

    It takes bitmaps of shape (items, height, width) in which ink is high, or vectors. One Isis
    makes small groups of very similar items; `RaIsis` stacks several to find larger ones.

    Parameters
    ----------
    method
        ``"seeded"`` starts antibodies at the antigens and matures each toward the middle of what it
        matches. ``"printed"`` evolves bitmaps from random ones, as the paper's pseudocode does; it
        barely clusters.
    shapespace
        ``"identity"``, ``"convolution"``, ``"fourier"``, ``"strokes"`` (moment normalisation, then
        stroke direction), or a function from an array of patterns to an array of points. ``"auto"``
        is strokes for bitmaps and identity for vectors.
    distance
        ``"euclidean"``, ``"manhattan"``, ``"hamming"`` or ``"frequency_filter"``. ``"auto"`` is
        Euclidean for the seeded method and Manhattan for the printed one.
    threshold
        The cross-reactivity threshold: how far an antibody matches. By default, 0.78 of the usual
        distance between nearest antigens and, when seeded, less where antigens crowd.
    preprocess
        Steps for bitmaps, in order: ``"upper_left"``, ``"dilate"``, ``"moments"``.
    kernel
        Of the convolution shapespace; by default, 3x3 ones.
    cutoff
        Of the frequency filter; by default, the median magnitude of the antigens' coordinates.
    n_selected, max_clones, min_mutations, steepness
        Printed method: each antigen selects so many antibodies. One at the distance a gets
        `max_clones` * exp(-rho a / a_max) clones (equation 4), each with `min_mutations` *
        exp(rho a / a_max) mutations (equation 5), where rho is `steepness`.
    lifetime, melt_distance, n_random, max_generations
        Printed method: the generations that an unselected antibody lives; the most pixels in which
        two antibodies that melt differ; the random newcomers of each generation; and when to stop.
    random_state, n_jobs
        The seed, which only the printed method needs, and the threads to work with.

    Attributes
    ----------
    antibodies_, thresholds_
        The memory antibodies as points of the shapespace, and how far each matches.
    patterns_
        The antibodies as patterns; for the seeded method, the mean of their antigens.
    clusters_
        For each antibody, the antigens that it matches. Clusters may overlap.
    labels_, unmatched_
        Each antigen's best antibody, or -1; and the antigens that have none, which also warn.
    """


class RaIsis(ClusterMixin, Estimator, RaIsisModel):
    """A hierarchy of clusters: each level's antibodies are the antigens of the next.

    Parameters
    ----------
    method, shapespace, distance, threshold, preprocess
        As for `Isis`. Preprocessing applies to the first level only.
    levels
        A dict for each of the first levels, with any parameters of `Isis` that differ there.
    max_levels
        By default, levels are added until they stop shrinking; the printed method makes four.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    levels_, n_levels_
        The fitted `Isis` of each level, and their number.
    level_, labels_
        The level with the best silhouette, counted from 1, and each item's cluster there.

    Examples
    --------
    >>> import numpy as np
    >>> bitmaps = np.zeros((4, 16, 16))
    >>> bitmaps[0, 2:12, 3] = bitmaps[1, 5:15, 8:10] = 1  # two upright bars
    >>> bitmaps[2, 4, 1:13] = bitmaps[3, 9:11, 3:12] = 1  # two flat ones
    >>> labels = RaIsis().fit(bitmaps).labels_
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """

    _level_class = Isis


class AiNet(ClusterMixin, Estimator, AiNetModel):
    """An immune network that spreads over the rows of a table (de Castro and Von Zuben 2001).

    Clusters come from cutting the network's minimum spanning tree, so they may have any shape. It
    takes arrays and frames as `TableDetector` does.

    Parameters
    ----------
    n_clusters
        By default, as many as there are clear cuts; that may be one.
    max_cells
        The most cells that the network keeps, up to 1,000.
    n_passes
        How often the antigens are presented.
    suppression_threshold, death_threshold
        Cells nearer each other than the first are thinned, and a clone farther from its antigen
        than the second dies. By default both follow the local density, which a fixed radius erases.
    scale
        ``"columns"`` gives each column its own unit, and ``"none"`` leaves them. ``"auto"`` leaves
        them if all are numbers of like ranges. Thresholds are in the scaled units.
    ignore, keep
        As for `TableDetector`.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    labels_, n_clusters_
        Each row's cluster, numbered from the largest, and their number.
    cells_, cell_labels_, cell_sizes_
        The cells in the table's units, with an axis for each category; their clusters; and how many
        rows each is nearest.
    edges_
        The spanning tree, as pairs of cells.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class ClonalgRecognizer(Estimator, ClonalgModel):
    """Clonal selection that evolves a memory cell for each pattern (de Castro and Von Zuben 2002).

    Patterns are bitmaps or vectors of bits. `predict` gives the nearest memory cell.

    Parameters
    ----------
    shapespace, distance, preprocess, kernel, cutoff
        As for `Isis`; the distance is Manhattan by default.
    n_selected, max_clones
        Each antigen selects so many antibodies (n), and rank i gets `max_clones` / i clones.
    steepness
        Each bit of a clone flips with the chance exp(-rho * affinity), where rho is this. By
        default, it is such that a nearly perfect clone has one flip; a clone always has one.
    n_random
        Antibodies besides the memory cells. The worse half is drawn again in each generation.
    max_generations
        It stops sooner if every memory cell is perfect.
    random_state, n_jobs
        The seed, and the threads to work with.

    Attributes
    ----------
    memory_, distances_
        The memory cells as patterns, and how far each is from its antigen.
    history_
        The mean of those distances after each generation.
    classes_
        The distinct names of the patterns.
    """
