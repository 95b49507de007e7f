// Draws one Plotly figure. What plotly.js would silently leave out is mended, or else refused.
(() => {
  const knownTypes = new Set(Object.keys(Plotly.PlotSchema.get().traces));
  const MAP = /geo$|map(box)?$|^choropleth/;
  const WEBGL = /gl$|3d$|^(surface|cone|streamtube|volume|isosurface|splom|parcoords)$/;
  const isEmbedded = (source) => typeof source === "string" && source.startsWith("data:");
  let hasWebGL;

  // Older versions took a title as plain text.
  function withTitles(node) {
    if (node?.constructor !== Object) return;
    if (typeof node.title === "string") node.title = { text: node.title };
    Object.values(node).forEach(withTitles);
  }

  function problemWith(trace) {
    const type = String(trace.type ?? "scatter");
    if (MAP.test(type) && !/^(heat|tree)map$/.test(type)) return "is a map, and nothing is loaded from the network";
    if (!knownTypes.has(type)) return `has a trace of the type "${type.slice(0, 40)}", which this Plotly does not know`;
    if (type === "image" && trace.source && !isEmbedded(trace.source)) return "shows another file, which is not loaded";
    if (!WEBGL.test(type)) return undefined;
    hasWebGL ??= Boolean(document.createElement("canvas").getContext("webgl"));
    return hasWebGL ? undefined : "needs WebGL, which this browser lacks";
  }

  window.drawFigure = async (json, size) => {
    const { data, layout } = JSON.parse(json);
    for (const trace of data) {
      if (trace.type === "heatmapgl") trace.type = "heatmap";
      const problem = problemWith(trace);
      if (problem) return { problem };
    }
    [layout, ...data].forEach(withTitles);
    // A linked image, such as a logo, is left out.
    for (const each of [layout, layout.template?.layout]) {
      if (Array.isArray(each?.images)) each.images = each.images.filter((image) => isEmbedded(image?.source));
    }
    return { url: await Plotly.toImage({ data, layout }, { format: "png", ...size }) };
  };
})();
