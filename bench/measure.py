"""Run a command, and print its seconds, its CPU seconds and its peak memory in kilobytes.

python bench/measure.py COMMAND ...

The system knows only the peak of the largest process. So the sum over the command and its workers
is sampled as well, with each shared page counted once.
"""

import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

SECONDS_BETWEEN_SAMPLES = 0.5


def keep_sampling(process_id: int, kilobytes: list[int]) -> None:
    command = psutil.Process(process_id)
    while True:
        time.sleep(SECONDS_BETWEEN_SAMPLES)
        with suppress(psutil.Error):  # one of them has just ended
            processes = [command, *command.children()]
            kilobytes.append(sum(each.memory_full_info().pss for each in processes) // 1024)


def main() -> None:
    samples: list[int] = []
    start = time.perf_counter()
    command = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    threading.Thread(target=keep_sampling, args=(command.pid, samples), daemon=True).start()
    if status := command.wait():
        sys.exit(status)
    seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(seconds, usage.ru_utime + usage.ru_stime, max([usage.ru_maxrss, *samples]))


if __name__ == "__main__":
    main()
