"""A QDash on loopback, with simulated results. It remembers what it was asked and what it replied."""

import threading
from urllib.parse import parse_qsl, unquote, urlsplit

from support.lab import plot
from support.model_server import LoopbackServer, Raw

TOKEN = "qdash-token-123456"
CHIP = "64Q-a"
TOPOLOGY = {
    "id": "pair",
    "name": "Two qubits",
    "grid_size": 2,
    "num_qubits": 2,
    "qubits": {"0": {"row": 0, "col": 0}, "1": {"row": 0, "col": 1}},
    "couplings": [[1, 0]],
}


class QDashServer(LoopbackServer):
    def __init__(self):
        self.results, self.figures = [], {}
        self.asked, self.replies = [], []  # (path, query, headers); (the path as OpenAPI names it, query, reply)
        self.script = lambda path, query: None  # a Raw, or None for the usual reply
        self.topology_id = "pair"
        self._lock = threading.Lock()

    def add(self, qid, task="CheckT1", day="2026-09-12", id=None, figures=None, **fields):
        id = id or f"{task.lower()}-{qid}-{day}"
        images = [plot(10 + len(self.results))] if figures is None else figures
        paths = [f"/app/calib data/{id}&{number}.png" for number in range(len(images))]
        self.figures |= dict(zip(paths, images, strict=True))
        fitted = {"value": 61.2, "error": 0.4, "unit": "μs", "description": "Lifetime", "execution_id": "e-1"}
        sweep = {"value": [0, 300, 51], "value_type": "np.linspace", "unit": "μs", "description": "Delays"}
        result = {
            "task_id": id,
            "name": task,
            "qid": str(qid),
            "status": "completed",
            "execution_id": "e-1",
            "message": "",
            "figure_path": paths,
            "json_figure_path": [],
            "raw_data_path": ["/app/raw.csv"],
            "start_at": f"{day}T09:00:00+09:00",
            "end_at": f"{day}T10:00:00+09:00",
            "note": {"by": "a person"},
            "input_parameters": {"amplitude": 0.1, "unset": None},
            "output_parameters": {"t1": fitted},
            "run_parameters": {"time_range": sweep},
            **fields,
        }
        self.results.append(result)
        return result

    def respond(self, method, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        self.asked.append((path, query, headers))
        if scripted := self.script(path, query):
            return scripted
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return Raw({"detail": f"Invalid credentials: {headers.get('Authorization')}"}, 401)
        route, reply = self._route([unquote(step) for step in path.split("/")[1:]], query)
        with self._lock:
            self.replies.append((route, query, reply))
        return Raw({"detail": "Not Found"}, 404) if reply is None else Raw(reply)

    def _route(self, steps, query):
        chip = {"chip_id": CHIP, "size": 64, "topology_id": self.topology_id}
        match steps:
            case ["api", "chips"]:
                return "/chips", {"chips": [chip], "total": 1}
            case ["api", "chips", name]:
                return "/chips/{chip_id}", chip if name == CHIP else None
            case ["api", "tasks"]:
                blank = {"description": "", "task_type": "qubit", "input_parameters": {}, "output_parameters": {}}
                return "/tasks", {"tasks": [{"name": name, **blank} for name in ("CheckT1", "CheckRabi")]}
            case ["api", "tasks", id, "result"]:
                details = ({**r, "task_name": r["name"], "chip_id": CHIP} for r in self.results if r["task_id"] == id)
                return "/tasks/{task_id}/result", next(details, None)
            case ["api", "task-results", kind, view]:
                return f"/task-results/{kind}/{view}", self._listing(kind == "couplings", query)
            case ["api", "executions", "figure"]:
                return "/executions/figure", self.figures.get(query["path"])
            case ["api", "topology", name]:
                return "/topology/{topology_id}", {"data": TOPOLOGY} if name == "pair" else None
        return None, None

    def _listing(self, of_couplings, query):
        stub = {"task_id": None, "qid": None, "name": query["task"], "status": "pending"}
        listed = {"62-63" if of_couplings else "9999": stub}
        for result in sorted(self.results, key=lambda result: result["start_at"]):
            is_wanted = result["name"] == query["task"] and ("-" in result["qid"]) == of_couplings
            if is_wanted and result["start_at"].replace("-", "").startswith(query.get("date", "")):
                listed[result["qid"]] = result
        return {"task_name": query["task"], "result": listed}
