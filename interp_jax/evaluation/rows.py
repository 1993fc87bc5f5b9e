"""The rows of a table that are not methods under test."""

RECONSTRUCTION, PIXELS, LOOKUP = "reconstruction", "pixels", "lookup"
# The no-model rows of a table of triplets, in the order in which they are shown.
BASELINES = ("nearest", "crossfade", "flow", LOOKUP, PIXELS)
ROW_NOTES = {
    "nearest": "no model: copies the nearer end",
    "crossfade": "no model: blends the two ends",
    "flow": "no model: warps the ends by optical flow",
    LOOKUP: "no model: finds training items by their t",
    PIXELS: "no model: the items are their own codes",
    "unchanged": "no model: returns B as it is",
    "mean_image": "no model: the mean training image",
    "mean_array": "no model: the mean training item",
    "unigram": "no model: word frequencies",
    RECONSTRUCTION: "decodes the true answer's own code",
}
