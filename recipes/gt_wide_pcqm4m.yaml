# GT-Wide on PCQM4M.
extends: gt_pcqm4m.yaml
model: {name: gt_wide}
