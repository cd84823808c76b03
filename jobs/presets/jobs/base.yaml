# The paper's base model (Table 3, first row). Other keys' defaults are its recipe.
# It trains on the corpus as published, with no variants added and no overlap dropped.
data: {name: wmt14-en-de, source: en, target: de, augment: false, clean: {drop_overlap: false}}
# It would take months on a CPU, so it asks for GPUs.
train: {average_last: 5, gpus_per_worker: 1}
