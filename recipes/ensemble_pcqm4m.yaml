# Graphormer + ExpC, weighted as in the KDD Cup entry. Run both models' recipes first.
data: {name: pcqm4m}
ensemble:
  - {model: runs/graphormer_pcqm4m, weight: 0.62}
  - {model: runs/expc_pcqm4m, weight: 0.34}
