site_name: "qverdict: simulated sample"
extra: {qverdict_tab: Manual}
docs_dir: docs
# The rest is for `mkdocs build`, which builds the manual alone. `qverdict site build` has a theme of its own.
theme: {name: material, font: false}
use_directory_urls: false
exclude_docs: images/*.py
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
nav:
  - Contents: index.md
  - Tutorial: loop.md
  - Guides:
      - Bringing in data: importing.md
      - QUAlibrate: qualibrate.md
      - Quantify: quantify.md
      - LabOne Q: laboneq.md
      - Qibocal: qibocal.md
      - Evaluating: evaluating.md
      - The morning: morning.md
      - Labelling: labelling.md
      - Reviewing: reviewing.md
      - Writing knowledge: knowledge.md
      - Trying a draft: comparing.md
      - Improving a task: improving.md
      - Choosing a model: models.md
      - The learned judge: learned.md
      - GitHub: github.md
      - A cluster: cluster.md
      - A year of nights: storage.md
  - Reference:
      - Commands: commands.md
      - Tables and Python: python.md
      - The site: site.md
      - The record: record.md
      - Stored formats: formats.md
      - Limits: limits.md
      - The sample: sample.md
      - Performance: performance.md
      - What has not been tried: untried.md
      - Architecture: architecture.md
  - Other tools:
      - AI review: ai-review.md
      - QCalEval: qcaleval.md
      - Programs: programs.md
      - Program formats: program-formats.md
