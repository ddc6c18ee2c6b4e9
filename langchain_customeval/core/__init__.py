"""Cases, scores and the evaluator base that everything else is built on."""
