"""What is usually done on which ports."""

import numpy as np

from producers.arrays import Flags


def _table(*ports: int) -> Flags:
    """Indexed by port."""
    return np.isin(np.arange(65536), ports)


WEB = _table(80, 443, 8000, 8080, 8443)
EVERYDAY = _table(53, 80, 123, 443, 853)
"""Every host calls many others on these, so an outage makes every host fail on them."""
COMMON = EVERYDAY | _table(
    *(22, 25, 110, 143, 465, 587, 993, 995),  # shells and mail
    *(1883, 5222, 5223, 5228, 8883),  # push messages
    *(500, 1194, 3478, 3479, 3480, 3481, 3544, 4500, 5060, 5061, 19302, 51820),  # tunnels and calls
)
"""What ordinary programs call on the Internet."""
SHELLS = _table(21, 22, 23, 3389, 5900)
"""People log in on these, and seldom more than once a minute."""
ADMINISTRATION = _table(22, 139, 445, 3389, 5985, 5986)
LOGINS = SHELLS | ADMINISTRATION | _table(25, 88, 110, 143, 389, 587, 636, 993, 995, 1433, 1521, 3306, 5432, 6379)
SOUGHT = LOGINS | WEB | _table(111, 135, 161, 2323, 5555, 9200, 27017)
"""What scanners look for."""
PROXIES = _table(1080, 3128, 8118)
UNACKNOWLEDGED = _table(162, 514, 2055, 4739, 6343, 8125)
"""Logs, traps and metrics over UDP, to which no answer is due."""
FIRST_EPHEMERAL = 32768
