// Says how old the chip's newest result is now, since the page may have been built long ago.
for (const line of document.querySelectorAll(".qv-freshness")) {
  const hours = Math.max(0, (Date.now() - Date.parse(line.dataset.newest)) / 3.6e6);
  const [count, unit] = hours < 48 ? [Math.round(hours), "hour"] : [Math.floor(hours / 24), "day"];
  line.querySelector(".qv-age").textContent = `, ${new Intl.RelativeTimeFormat("en").format(-count, unit)}`;
  if (hours > 24 * Number(line.dataset.staleDays)) {
    line.classList.replace("qv-lead", "qv-warning");
    line.querySelector(".qv-out-of-date").hidden = false;
  }
}
