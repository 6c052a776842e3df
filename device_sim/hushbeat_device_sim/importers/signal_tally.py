"""Merges the files' values of one signal, and counts each once."""

from collections.abc import Sequence

import numpy as np

from hushbeat_device_sim.importers.readings import SignalValues


def merge_values(name: str, parts: Sequence[SignalValues], notes: list[str]) -> SignalValues:
    """Sorted by person and then by time. Of two values at one time, the later row's stands."""
    if any(part.timed for part in parts) and not all(part.timed for part in parts):
        notes.append(f"Files have {name} both by the day and by the time. Took the daily ones.")
        parts = [part for part in parts if not part.timed]
    persons = sorted({part.persons[index] for part in parts for index in np.unique(part.person)})
    index_of = {person: index for index, person in enumerate(persons)}
    person = np.concatenate(
        [np.array([index_of.get(one, -1) for one in part.persons])[part.person] for part in parts]
    )
    time = np.concatenate([part.time for part in parts])
    value = np.concatenate([part.value for part in parts])
    order = np.lexsort((time, person))
    person, time, value = person[order], time[order], value[order]
    repeated = (person[1:] == person[:-1]) & (time[1:] == time[:-1])
    if clashes := int((repeated & (value[1:] != value[:-1])).sum()):
        notes.append(
            f"Left out the values of {name} that a later row replaces for the same person and "
            f"time: {clashes:,}. If those are different people, give --person-column."
        )
    kept = np.append(~repeated, True)
    return SignalValues(parts[0].column, tuple(persons), person[kept], time[kept], value[kept])
