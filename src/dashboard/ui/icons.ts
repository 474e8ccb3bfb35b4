import type { Html } from "./html.ts"
import { html } from "./html.ts"

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z"

const paths = {
  approval: "M10 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM3 21c0-3.5 3-6 7-6 1.2 0 2.3.2 3.2.6M15.5 18.5l2.2 2.2 4-4.5",
  back: "M14 6l-6 6 6 6",
  cross: `${RING}M9 9l6 6M15 9l-6 6`,
  clock: `${RING}M12 7v5l3 2`,
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  doubt: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.7 2.2c-.8.5-1.2 1-1.2 1.8M12 17v.01`,
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  dot: "M12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  info: `${RING}M12 11v5M12 8v.01`,
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  pause: `${RING}M10 9v6M14 9v6`,
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5",
  reopen: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4.5 4.5",
  send: "M21 3L10 14M21 3l-7 18-4-7-7-4z",
  tick: `${RING}M8 12.5l2.8 2.8L16 9.5`,
  warning: "M12 3.5L2.5 20h19zM12 10v4.5M12 17.3v.01"
}

export type IconName = keyof typeof paths

/** An icon always stands beside words that say the same, so a screen reader skips it. */
export const icon = (name: IconName): Html =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="${paths[name]}"/></svg>`
