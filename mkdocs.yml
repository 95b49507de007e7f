site_name: "qverdict: simulated sample"
extra: {qverdict_tab: Manual}
docs_dir: docs
nav:
  - The loop: loop.md
  - The sample and the demo: sample.md
  - Evaluating: evaluating.md
  - The morning: morning.md
  - Writing knowledge: knowledge.md
  - Models: models.md
  - The learned judge: learned.md
  - Trying a draft: comparing.md
  - Improving a task: improving.md
  - Mistakes, and which model: scores.md
  - Labelling: labelling.md
  - Reviewing: reviewing.md
  - GitHub: github.md
  - A cluster: cluster.md
  - The site: site.md
  - Importing: importing.md
  - QUAlibrate: qualibrate.md
  - Quantify: quantify.md
  - LabOne Q: laboneq.md
  - Qibocal: qibocal.md
  - Tables and Python: python.md
  - QCalEval: qcaleval.md
  - AI review and replay: ai-review.md
  - Programs: programs.md
  - Program formats: program-formats.md
  - Commands: commands.md
  - The record: record.md
  - A year of nights: storage.md
  - Stored formats: formats.md
  - Limits: limits.md
  - Performance: performance.md
  - What has not been tried: untried.md
  - Architecture: architecture.md
