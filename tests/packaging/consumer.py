"""Usage: consumer.py LIBRARY VERSION. Runs Python functions as tasks through ctypes."""

import ctypes
import sys

FOREVER = 2**63 - 1
Task = ctypes.CFUNCTYPE(None, ctypes.c_size_t)

skua = ctypes.CDLL(sys.argv[1])
skua.skua_version.restype = ctypes.c_char_p
assert skua.skua_version().decode() == sys.argv[2]

squares: list[int] = []
square = Task(lambda number: squares.append(number * number))

pool = ctypes.c_void_p()
assert skua.skua_pool_create(ctypes.byref(pool), None) == 0
for index in range(100):
    assert skua.skua_spawn(pool, square, ctypes.c_size_t(index)) == 0
assert skua.skua_pool_close(pool, ctypes.c_int64(FOREVER)) == 0
skua.skua_pool_destroy(pool)
assert sorted(squares) == [number * number for number in range(100)]
