"""EM for the models of documents, and the topical ranking that LIMTM uses."""
