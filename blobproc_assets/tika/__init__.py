"""The implementation of the Apache Tika server API."""
