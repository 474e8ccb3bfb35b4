/**
 * Keeps a page current. It fetches the page again and replaces the parts marked `data-live`, none of which holds a text
 * field. A part with a value in `data-live` is replaced only when that value changes. While a person is using a part
 * marked `data-steady`, or has selected text, nothing is replaced and the page says so. It follows `PAGE_SCRIPT`.
 */
export const LIVE_SCRIPT: string = `
const { updates, source } = document.body.dataset
const say = (id, text) => {
  const line = document.getElementById(id)
  if (line.textContent !== text) line.textContent = text
}

// An age that has grown is no reason to replace a list.
const outlineOf = (part) => part.dataset.live || part.innerHTML.replace(/(<time[^>]*>)[^<]*/g, "$1")
const outlines = new Map(all("[data-live]").map((part) => [part, outlineOf(part)]))

const isSelectedIn = (part) => !getSelection().isCollapsed && getSelection().containsNode(part, true)
const isPointedAt = (list) => matchMedia("(hover: hover)").matches && list.querySelector("table:hover, nav:hover")
const isBeingRead = (list) => list.getBoundingClientRect().top < 0 || list.querySelector(":focus-visible") || isPointedAt(list)
const isInUse = () => all("[data-live]").some(isSelectedIn) || all("[data-steady]").some(isBeingRead)

const replace = (part, next) => {
  const [focused, chosen] = [part.contains(document.activeElement) && document.activeElement.id, part.value]
  outlines.set(part, outlineOf(next))
  part.replaceChildren(...next.childNodes)
  if (part.matches("select")) part.value = chosen
  if (focused !== false) (document.getElementById(focused) ?? document.getElementById("main")).focus({ preventScroll: true })
}

const show = (fresh, isForced) => {
  localize(fresh)
  document.title = fresh.title
  const pairs = all("[data-live]").map((part) => [part, fresh.getElementById(part.id)]).filter(([, next]) => next)
  const changed = pairs.filter(([part, next]) => outlineOf(next) !== outlines.get(part) && !part.matches("select:focus"))
  const isPaused = changed.length > 0 && !isForced && isInUse()
  // A freeze is too important to wait, so the line about the pause tells of it.
  const freeze = changed.find(([part]) => part.id === "banner")?.[1].querySelector("strong")?.textContent ?? ""
  say("paused", isPaused ? (freeze + " Updates are paused while you use this page, and there are new ones.").trim() : "")
  if (isPaused) return
  for (const [part, next] of pairs) {
    if (changed.some(([other]) => other === part)) replace(part, next)
    else if (!part.dataset.live && !isSelectedIn(part)) {
      const times = all("time", next)
      all("time", part).forEach((time, index) => (time.textContent = times[index].textContent))
    }
  }
}

// It gives what is wrong, if anything.
const refresh = async (isForced) => {
  const response = await fetch(source ?? location.href, { redirect: "manual", signal: AbortSignal.timeout(30000) })
  if (response.status === 401 || response.type === "opaqueredirect") return "You are signed out. Sign in again."
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html")
  if (updates === "retry" && response.status !== 503 && response.status !== 500) {
    // Unlike a reload, this never sends a form again. The polling ends here, since a download leaves the page open.
    return new Promise(() => location.replace(location.pathname + location.search))
  }
  if (fresh.body.dataset.updates !== "live") {
    return (fresh.querySelector(".message h1")?.textContent ?? "This page could not be updated") + "."
  }
  if (updates === "live") show(fresh, isForced)
}

let [isRefreshing, timer] = [false, undefined]
// A page that is slow to make, such as a search, is asked for less often.
const plan = (took) => (timer = setTimeout(poll, Math.min(Math.max(5000, took * 20), 60000)))
const poll = async (isForced = false) => {
  if (isRefreshing) return
  clearTimeout(timer)
  if (document.hidden || isPosting()) return plan(0)
  isRefreshing = true
  const began = performance.now()
  const problem = await refresh(isForced).catch(() => "The dashboard is not answering.")
  if (updates === "live") say("connection", problem ? problem + " What you see may be out of date." : "")
  if (updates === "probe") say("ready", problem ? "" : "The dashboard is ready again. Send your form now.")
  isRefreshing = false
  plan(problem ? 0 : performance.now() - began)
}

if (updates !== "never") {
  // The answer to a form takes the address that it updates from, so that a reload does not send the form again.
  if (updates === "live" && source) history.replaceState(null, "", source)
  plan(0)
  document.addEventListener("visibilitychange", () => poll())
  addEventListener("pageshow", ({ persisted }) => persisted && poll(true))
  document.getElementById("update").addEventListener("click", () => poll(true))
}
`
