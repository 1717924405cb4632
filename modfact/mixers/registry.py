"""The mixers that have a name."""

from modfact.mixers.base import Mixer
from modfact.mixers.qfix import QFIX
from modfact.mixers.qmix import QMIX
from modfact.mixers.qplex import QPLEX
from modfact.mixers.qtran import QTRAN
from modfact.mixers.qtran_alt import QTRANAlt
from modfact.mixers.table import Table
from modfact.mixers.vdn import IQL, VDN
from modfact.mixers.weighted_qmix import CentralQMIX, OptimisticQMIX

MIXERS: dict[str, type[Mixer]] = {
    "vdn": VDN,
    "qmix": QMIX,
    "qtran": QTRAN,
    "qtran-alt": QTRANAlt,
    "cw-qmix": CentralQMIX,
    "ow-qmix": OptimisticQMIX,
    "qplex": QPLEX,
    "qfix": QFIX,
    "table": Table,
    "iql": IQL,
}
