"""Runs these modules of CPython's own regression suite, and prints the result of each test."""

import io
import sys
import unittest

log = io.StringIO()
suite = unittest.defaultTestLoader.loadTestsFromNames(f"test.{name}" for name in sys.argv[1:])
result = unittest.TextTestRunner(log, verbosity=2).run(suite)
print(*(line for line in log.getvalue().splitlines() if not line.startswith("Ran ")), sep="\n")
sys.exit(0 if result.wasSuccessful() and result.testsRun > 0 else 1)
