"""The whole product against the fake platforms. A test that takes `place` runs on each."""
