"""Settings of a whole process. Only our own get them, the command line and its workers, never a caller's."""

import ctypes
import io
import platform
import sys


def set_up_own_process() -> None:
    # glibc hands each large tensor back to the kernel; faulting it in again can double a step's time.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(m_mmap_threshold, 256 << 20)
        mallopt(m_trim_threshold, 1 << 30)
    # An ASCII locale cannot show ±, or every name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
