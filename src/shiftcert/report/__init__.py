"""A certificate for people: a page to sign off, a notebook display, and their plots."""
