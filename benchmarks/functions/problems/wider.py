"""More problems that the default method may be tuned on. They were written together with those in `fresh.py`."""

from . import classic, inverse, layouts
from .base import displaced

WIDER = [
    inverse.point_sources(),
    inverse.completion(8, rank=2, share=0.6),
    inverse.all_pole_filter(),
    inverse.predator_prey(),
    inverse.antenna(6),
    inverse.registration(),
    inverse.decays(),
    inverse.quadratic_system(10),
    layouts.spin_glass(6, optimum=-39.502744965),
    layouts.depots(8, optimum=58.389029142),
    layouts.swing_up(20, optimum=1.293125233),
    layouts.foxholes(5, count=30, optimum=-10.193505689),
    displaced("styblinski-tang", classic.styblinski_tang, 8, 5, seed=75),
    displaced("two-funnels", classic.two_funnels, 5, 5, seed=76),
]
