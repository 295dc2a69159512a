name: wandb
project: null  # null: $WANDB_PROJECT, or else histobench
entity: null
images: false  # true sends small pictures of tissue, with their masks
