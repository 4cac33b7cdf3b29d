"""The colours of every figure: Okabe and Ito's, which colour-blind readers can tell apart.

Studies may rely on `RECOGNITION`, `DECISION`, `UNRECOVERED`, `INK`, `MUTED` and the tuple `SERIES`.
"""

INK = "#222222"
MUTED = "#666666"
GRID = "#E4E4E4"
BAND = "#F5F6F7"

RECOGNITION = "#0072B2"
DECISION = "#E69F00"
UNRECOVERED = "#8C8C8C"

SERIES = (RECOGNITION, DECISION, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", INK)

# Blue and orange are left out: they mean recognition and decision.
CANDIDATES = {
    "agent": "#555555",
    "reference": "#56B4E9",
    "paper": "#CC79A7",
    "fresh": "#009E73",
    "exact": "#D55E00",
}
