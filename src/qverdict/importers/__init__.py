"""Other tools' data, as task results and labels. An import writes into the working tree and commits nothing."""
