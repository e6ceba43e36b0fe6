"""Timings of whole public calls, beside other libraries where there is one to compare with."""
