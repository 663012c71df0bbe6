"""The constants that shape the default method's answer, in the order of its steps.

docs/methods/graph.md says what each part is worth, and `benchmarks.ablation` measures it.
"""

# Describe a table
BULK_FRACTION = 0.95  # of a column's values, which tell how far ordinary ones reach
FENCE = 4  # times that reach; a value beyond is extreme, and counts by its logarithm
FILL_FRACTION = 0.003  # of a column; a rarer -999 is left for the outlier score to show
SKEW_OF_AMOUNTS = 1.5  # a lognormal column with a tenfold range has about this
KNEE_QUANTILE = 0.25  # of the positive values; a logarithm would blow up the smaller ones
MOST_CODES = 5  # a column of so few different numbers is a category
MOST_CODED_COLUMNS = 100  # in a wider table such a column is just sparse
MOST_LEVELS = 30  # rarer levels would add width, and say little
UNIT_LEAP = 4  # a deviation this many times the next is in another unit
UNIT_LEAP_IN_SPACE = 20  # the same in up to three columns
GROUP_FRACTION = 0.6  # of a narrow table's columns; fewer may have like deviations by chance
WIDE_COLUMNS = 50  # so many like deviations are never chance
FEWEST_PIXELS = 16  # a group this wide may have columns that are nearly always blank
BALANCED_FRACTION = 0.3  # of a group's columns must carry its variance, or a few would decide,
BALANCED_COLUMNS = 30  # but this many are always enough
GROUP_DEVIATION = 3  # along a group's first axis, where a single column has 1
FEWEST_COUNT_COLUMNS = 4  # in fewer, scaling by the row's sum takes away too much
SKEW_OF_COUNTS = 1.0  # in the median column; spectra have less
TAIL_OF_COUNTS = 8  # the largest over the median count; pixels and logarithms have less
DEPTH_DEVIATION = 0.5  # of the logarithm of rows' sums, from which on they swamp the profiles
RELATED_ROWS = 4_000  # more would only find ties too weak to matter
FEWEST_RELATED_ROWS = 50  # in fewer, the test misses even strong ties
MOST_RELATED_COLUMNS = 200  # among more, one that is unrelated does no harm
RELATED_P_VALUE = 0.005  # the chance that a random column is kept
REPEATING_TIE = 0.9  # of the largest chi-square; beyond it one column only repeats the other
LEADING_AXIS = 1.15  # times the deviation that noise has along its first axis
CLUMPED_VARIANCE = 0.035  # left around four centres; an even spread leaves 0.06

# Sizes and rounds that the later steps share
FEWEST_ROWS = 5  # of a piece, a heap or a neighbourhood; fewer have too few edges to be judged by
CLUSTER_ROWS = 20  # a smaller cluster is only a few stray rows, and too small to place a Gaussian
NEGLIGIBLE_FRACTION = 0.1  # of the rows, of a cluster or of a neighbour distance
SAMPLE_ROWS = 6_000  # enough to count a hundred clusters, or to place their Gaussians
PILOT_ROWS = 3_000  # enough for a rival fit, or to tell in which directions clusters are long
COMPARED_ROWS = 1_000  # enough to tell codes, and neighbour distances unlike a Gaussian's
ROUGH_ROUNDS = 5  # of a loop whose result a later step refines
MOST_ROUNDS = 50  # of one that should converge

# Reduce
TRAINING_ROWS = 30_000  # more would hardly move the leading components
WHITENING = 0.6  # 1 would give all components the same variance, and raise the noise with them
FAINT_VARIANCE = 1e-3  # of the first; fainter components are likely noise, and gain no more
WHITENED_LENGTH = 0.5  # about that of an unwhitened row, against which residuals are weighed
EXTREME_DISTANCE = 1e3  # median distances; a row beyond would round all the others to one
MOST_SPACE_COLUMNS = 3  # up to so many are points in space, whose geometry is meant as it is

# Link
NEIGHBORS = 10  # more would bridge thin gaps between curved clusters
NEIGHBORS_ON_A_LINE = 100  # along a single axis, chance gaps would break a graph of ten
COPY_WEIGHT = 0.5  # near-copies are islands of edges this strong, as mutual neighbours have

# Cut into pieces
PIECES_PER_CLUSTER = 20  # so that few pieces straddle a border
FEWEST_PIECES = 300  # enough to follow a curved cluster
MOST_PIECES = 4_000  # bounds the dense matrix of the weights between pieces

# The cost of a partition
MOST_IMBALANCE_FACTOR = 2.5  # a cut that is this much cleaner wins at any sizes
HALF_IMBALANCE = 0.07  # for each cluster; at this imbalance the factor has half of its rise

# Search
SIZE_PENALTY = 0.06  # of a mean cluster's weight; it makes small clusters merge first
LEAST_SPLIT = 0.2  # of a cluster; a smaller part is left to the moves of branches
MOST_SPLITS = 12  # only the largest clusters are tried, which bounds the time

# Count
MOST_LEAK = 3  # the square of a leak levels off here, as one mere part is no worse than another
PIECE_HALVING = 0.1  # taken for a cluster of one piece; low, so that it must stand well apart
COUNT_EXPONENT = 0.15  # a leak counts more among many clusters, or vague data would be shredded
RESOLUTION = 0.1  # what it is worth to part all rows, for each dimension that groups have room in
CHANCE_EDGES = 3  # a chance gap in a small sample lacks about so many
CLEAR_LEAK = 0.52  # times the cube root of the axes; a cloud without groups leaks more,
CHANCE_CROWDING = 3.5  # and its rows are not closer than a plain cloud's by so many errors
LEAST_CROWDING = 0.02  # of a neighbour distance; filling gaps brings rows nearly this much closer
OFFERED_LEVELS = 5  # few enough to look at each
LEVEL_STEP = 1.5  # a count within this factor of a better one is no level of its own

# A mixture in place of the graph
MOST_DENSITY_COLUMNS = 12  # in more, neighbour distances no longer tell a density
MOST_ELLIPSOIDS = 100  # bounds the time of the test for Gaussians
ROWS_PER_PARAMETER = 3  # with fewer, ellipsoids fit chance
MOST_GAIN = 0.03  # nats a row from more Gaussians; an evenly filled disc gives about 0.1
MOST_CROWDING = 0.2  # nats a row, which is about what that disc gives; a Gaussian gives 0
MOST_CLASS_NUMBERS = 40  # more columns of numbers than this are better served by the graph
FAR_FRACTION = 0.005  # of the rows at most lie too far off to shape latent classes or a count
RIDGE = 0.01  # of the mean variance, so that a shared covariance has no flat direction
RIDGE_BESIDE_CATEGORIES = 0.3  # more, since such numbers are often zero or rounded
CLASS_TRIES = 4  # for each start; one alone misses the likeliest classes two times in three
TRIED_CLASSES = 1_000  # in all starts at most; among so many, luck evens out
CODE_FRACTION = 1 / 3  # of the rows; a value that so many have in common is a code
NARROW_CHANCE_CUT = 0.45  # of k-means' cost, to which a cut falls just by following chance gaps
WIDE_CHANCE_CUT = 0.85  # the same in many columns, where there are few such gaps

# Rival fits
RIVAL_NEIGHBORS = 0.7, 0.9, 1.1, 1.3, 1.6, 2  # times ours; there is a rival for each
RIVAL_FRACTION = 0.55  # of a cluster's rows at most; with more, rivals repeat our errors
RIVAL_DEVIATION = 0.3  # of the log weights of columns; with more, rivals lose clear clusters
RIVAL_TILT = 6  # over the count; it moves a border on a gradient by a good part of a cluster
UNFIT_CUT = 10  # times our cut, from which on a rival counts for less

# Rows beyond the graph
SURVEYED_ROWS = 1_000_000  # ten of them show a group of 1 row in 100,000
RARE_ROWS = 100  # of a rare group stand for it, in the graph and in its sketch
SKETCH_ROWS = 2**14  # they fit in a processor's cache, and still follow curved clusters
SETTLED_DOUBT = 0.15  # with more in the sketch, a row is near a border, and asks the whole graph
