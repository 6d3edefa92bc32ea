# A scripted subject, which gives back its input.
cat
