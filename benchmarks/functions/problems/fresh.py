"""Problems that only check a finished design. Never tune on them."""

from . import classic, inverse, layouts
from .base import displaced

FRESH = [
    inverse.camera(),
    inverse.tensor(4, rank=3),
    inverse.impedance(),
    inverse.ringdown(),
    inverse.reflectors(),
    inverse.sensors(15),
    inverse.hologram(12),
    inverse.logistic_map(),
    layouts.embedding(18, optimum=85.486916879),
    layouts.trapped_ions(24, optimum=229.704277541),
    layouts.wind_farm(7, optimum=1.096752720),
    layouts.frame(11, optimum=0.121963869),
    displaced("salomon", classic.salomon, 6, 10, seed=77),
    displaced("weierstrass", classic.weierstrass, 4, 10, seed=78),
]
