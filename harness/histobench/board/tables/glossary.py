"""What each column of the board means, by its key."""

MEANINGS = {
    "rank": "The place by score. In brackets are the places that the entry could have with other patients.",
    "name": "The name that you gave the entry, or its method with the settings that tell it from the others.",
    "pretrained": "Whether the network started from published weights.",
    "trained_on": "The data set that the model learnt from, where that is not this one.",
    "trials": "How many settings were tried on val before this one was chosen.",
    "augment": "How the training images were varied.",
    "seeds": "How many models were trained, each with another random seed. Their scores are averaged.",
    "steps": "The number of training steps.",
    "score": "The score that ranks, with its 95% confidence interval over patients.",
    "versus_leader": "Worse: another entry beats it beyond chance. Undecided: it may be the best.",
    "versus_baseline": "The entry's score less the baseline's, with its 95% confidence interval.",
    "val_score": "The score on the validation cases. They chose the threshold and the checkpoint, so it is optimistic.",
    "shift_worst": (
        "The mean and the lowest Dice or PQ of the target when stain, sharpness or compression is changed on purpose."
    ),
    "val_shift_worst": "The mean and the lowest Dice or PQ on val when stain, sharpness or compression is changed.",
    "fit_s": "The seconds that one model took to train.",
    "encode_s": "The seconds that a frozen encoder took to read the training and val cases.",
    "s_per_mm2": "The seconds that it takes to predict one square millimetre.",
    "pareto": "Yes if no entry on the same hardware is both better and faster.",
    "peak_mb": "The most memory that the job used.",
    "parameters": "The number of weights in the model.",
    "device": "What it ran on: the processor (cpu) or a graphics card (cuda).",
}
OF_A_SITE = "The score on this site's patients, by the model that was trained without them."
