"""Raw samples to clean ones: checked, filtered, repaired and referenced."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from nerve.signals.contacts import find_bad_contacts, repair_contacts
from nerve.signals.filtering import Bandpass
from nerve.signals.preprocessing import Preprocessing
from nerve.signals.running import Running
from nerve.signals.steps import as_signal, tripolar_reference


class Conditioner:
    """The filter comes before the reference. Both are linear, so the result is the paper's, and
    a contact can fail or recover without making the others ring."""

    def __init__(self, settings: Preprocessing, name: str, start: int = 0) -> None:
        self.received = start
        """The samples so far, counted from the beginning of the recording."""
        self._settings, self._name = settings, name
        self._filter = Bandpass(settings.rate, settings.band) if settings.band else as_signal
        self._health = Running(settings.samples(1), self._find_bad, lambda bad: not bad.all())
        self._reported = set(settings.ignore)

    def push(self, chunk: ArrayLike, last: bool = False) -> np.ndarray:
        raw = self._checked(as_signal(chunk))
        self.received += len(raw)
        pieces = [self._clean(piece, bad) for piece, bad in self._health.push(raw, last)]
        return pieces[0] if len(pieces) == 1 else np.concatenate([raw[:0], *pieces])

    def _checked(self, raw: np.ndarray) -> np.ndarray:
        settings = self._settings
        settings.check_channels(raw.shape[1], self._name)
        raw = raw[:, : settings.contacts]
        if settings.ignore:
            raw = raw.copy()
            raw[:, settings.ignore] = 0
        if not np.isfinite(raw).all():
            sample, contact = np.argwhere(~np.isfinite(raw))[0]
            raise ValueError(
                f"{self._name} has NaN or infinity on contact {contact} at"
                f" {(self.received + sample) / settings.rate:.3f} s;"
                " fill or cut out the gap, or ignore that contact"
            )
        return raw

    def _find_bad(self, second: np.ndarray) -> np.ndarray:
        bad = find_bad_contacts(second, cuff=self._settings.rings > 1)
        if new := sorted(set(np.flatnonzero(bad).tolist()) - self._reported):
            self._reported.update(new)
            warn_of_bad_contacts(self._name, None if bad.all() else new)
        return bad

    def _clean(self, raw: np.ndarray, bad: np.ndarray) -> np.ndarray:
        rings = self._settings.rings
        signal = self._filter(raw)
        if bad.any():
            signal = repair_contacts(signal, bad, rings)
        return tripolar_reference(signal, rings) if rings >= 3 else signal


def warn_of_bad_contacts(name: str, contacts: list[int] | None) -> None:
    """None means all of them."""
    message = (
        "every contact is dead or saturated for a time, which gives no windows"
        if contacts is None
        else f"contacts {contacts} (from 0) are dead or saturated; their rings' means stand in"
    )
    warnings.warn(f"{name}: {message}", stacklevel=2)
