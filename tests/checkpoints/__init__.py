"""State that each format's release wrote, the records that go with it, and how it is written."""
