"""What a methods paragraph says, and when.

A fact about a model is the kind of one of its steps, such as `Scattergram`, or its recipe or one of the recipe's
options, such as `recipe=fast` or `head=svm`. Name only kinds that are in a graph both before and after fitting, so
that a recipe under cross-validation is described as its model would be.
"""

# Each sentence is said if any of its facts holds.
SENTENCES: dict[str, set[str]] = {
    "Digital silence was trimmed from the ends of each clip.": {"Unpad"},
    "Digital silence at the ends of a clip was replaced by noise like its background.": {"FillPadding"},
    "Clips were described by deep cascade features (Xie and Zhu 2023), pooled from several layers of a frozen network "
    "applied to their spectrograms, and by spectral, cepstral and modulation statistics.": {"Cascade"},
    "Clips were described by deep cascade features (Xie and Zhu 2023) of a frozen network, applied to their "
    "spectrograms with and without the background and pooled with weights that follow what stands out, and by "
    "spectral, cepstral and modulation statistics.": {"PooledTaps"},
    "Their texture was described by local binary patterns (Ojala et al. 2002).": {"Texture"},
    "The families of features were combined by kernel ridge regression.": {"recipe=fast", "recipe=best"},
    "Several such regressions were stacked (Wolpert 1992).": {"PooledTaps"},
    "The scores were blended with those of a network fine-tuned with mixup (Zhang et al. 2018).": {"Segments"},
    "A convolutional network was fine-tuned on altered and mixed crops of spectrograms to score each class at each "
    "moment.": {"recipe=events"},
    "It heard levels relative to their running background, was trained further on its own false alarms, and gave each "
    "call its own start and end. Calls were scored by kernel ridge regression on its features.": {"BestCall"},
    "Each frame was described by the activations of a frozen network on its spectrogram less the background, by its "
    "spectra, and by the frames around it. Kernel ridge regression learned each class from the examples and from any "
    "matches that had been judged, with unlabelled frames as weak negatives.": {"Matcher"},
    "Classifiers of audio images were combined by the sum rule (Nanni et al. 2020).": {"recipe=nanni2020"},
    "The images were supplied ready-made.": {"ReadImage"},
    "Networks were trained on log-mel spectrograms through deep cascade features (Xie and Zhu 2023).": {
        "recipe=xie2023"
    },
    "Spectrograms were separated into harmonic and percussive parts by median filtering (FitzGerald 2010).": {
        "Separate",
        "view=hpss",
    },
    "Images were made by the scattering transform (Andén and Mallat 2014).": {"Scattergram"},
    "Sounds were described by rhythm features (Lidy and Rauber 2005).": {"Rhythm"},
    "A small convolutional network was trained from scratch.": {"Patches"},
    "Training clips were augmented by pitch shifting.": {"augment=pitch"},
    "Training used mixup (Zhang et al. 2018).": {"augment=mixup"},
    "The networks minimised the focal loss (Lin et al. 2017).": {"loss=focal"},
    "Features were classified by support vector machines (Cortes and Vapnik 1995).": {
        "Describe",
        "Rhythm",
        "head=svm",
        "head=both",
        "classifier=svm",
    },
}

# A model records only the options that were given. These are the defaults of those that are named above.
DEFAULTS = {"xie2023": {"augment": "mixup", "classifier": "svm"}}
