"""The one error that means "the input is wrong", as opposed to "the program is wrong"."""


class InputError(ValueError):
    """A mistake in a user's data or options. Its message names the value and the remedy."""
