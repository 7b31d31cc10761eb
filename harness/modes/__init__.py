"""The scenarios of modes: a kind's functions over many lengths, whoever wrote them."""
