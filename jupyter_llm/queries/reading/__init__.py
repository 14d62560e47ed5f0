"""Reading a question: from its words to the queries that it may stand for. No model runs here."""
