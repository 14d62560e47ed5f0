import io

import numpy as np
import pandas as pd

from support.scripted import END, SIZE


def column(table, name):
    return [None if each is None or each is pd.NA or each != each else each for each in table[name].to_list()]


def through_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def echo(tokens):
    """Says the last word of the question."""
    question, _, said = "".join(map(chr, tokens)).rpartition(chr(END) + "\n" + chr(257) + "assistant\n")
    return np.eye(SIZE, dtype=np.float32)[[*question.split()[-1].encode(), END][len(said)]] * 1000
