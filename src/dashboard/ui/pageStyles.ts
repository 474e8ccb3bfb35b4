/** The layout of each page, on a wide screen. */
export const PAGE_STYLES: string = `
.top { border-bottom: 1px solid var(--line); background: var(--card) }
.top .bar, main { max-width: 1180px; margin: 0 auto; padding: 0 24px }
.top .bar { display: flex; align-items: center; gap: 0 24px; min-height: 56px }
.brand { display: flex; align-items: center; gap: 9px; font-weight: 650; letter-spacing: -0.01em; white-space: nowrap }
.brand:has(+ nav) { margin-right: 10px }
.brand img { width: 24px; height: 24px }
.top nav { display: flex; gap: 20px; align-self: stretch }
.top nav a { display: flex; align-items: center; min-height: 44px; color: var(--soft); font-weight: 560; text-decoration: none }
.top nav a:hover { color: var(--ink) }
.top nav a[aria-current] { color: var(--ink); box-shadow: 0 2px 0 -0.01px var(--accent), inset 0 -1px var(--accent) }
.top form { position: relative; width: 270px; margin-left: auto }
.top form .icon { position: absolute; top: 50%; left: 10px; translate: 0 -50%; color: var(--soft) }
.top input { min-height: 34px; padding: 4px 10px 4px 33px; border-color: var(--line); background: var(--sunken) }
.who { display: flex; align-items: center; gap: 8px; color: var(--soft) }
.who > bdi, .clip { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.who > bdi { max-width: 180px }
.banner { border-top: 1px solid var(--line); background: var(--wash) }
.banner > div { display: flex; gap: 10px; max-width: 1180px; margin: 0 auto; padding: 10px 24px }
.banner p { min-width: 0; overflow: clip }
.banner .icon { margin-top: 0.18em; color: var(--tone) }
.banner a { display: inline-block }
.banner strong { color: var(--tone) }
.toasts { position: fixed; z-index: 2; inset: auto 14px 14px; display: grid; justify-items: center; gap: 8px; pointer-events: none }
.toasts > div { display: flex; align-items: center; gap: 12px; border-radius: 10px; background: var(--wash); color: var(--tone); font-weight: 560; pointer-events: auto }
.toasts > div:has(p:not(:empty)) { padding: 9px 14px; box-shadow: 0 0 0 1px var(--tone), 0 4px 16px #0003 }
.toasts p:empty + button, #notice:empty { display: none }
#lists, #figures, .side > .stack, .halves > .stack { gap: 20px }
main.stack { gap: 20px; padding-block: 28px 64px; outline: 0 }
.heading { display: flex; flex-wrap: wrap; align-items: end; justify-content: space-between; gap: 14px 24px }
.heading > div { min-width: 0 }
.heading h1 { overflow: clip }
.heading p { margin-top: 4px; color: var(--soft) }
.filters { display: flex; flex-wrap: wrap; align-items: end; gap: 10px }
.filters .field { min-width: 150px; max-width: 100% }
.filters .wide { flex: 1 1 260px }
.filters.grid { display: grid; grid-template-columns: repeat(6, minmax(0, 1fr)) auto; align-items: start }
.filters.grid .field { min-width: 0 }
.filters.grid button { margin-top: 23px }
.filters label { color: var(--soft); font-size: 0.8rem }
.message { max-width: 540px; margin: 8vh auto 0; padding: 32px; width: 100% }
.message > .icon { width: 34px; height: 34px; color: var(--soft); stroke-width: 1.5 }
.message h1 { font-size: 1.3rem }

.list { padding: 0; overflow: clip }
.list > header { display: flex; flex-wrap: wrap; align-items: center; gap: 2px 10px; padding: 14px 20px }
.list > header h2 { display: flex; align-items: center; gap: 9px }
.list > header p, .list > p { color: var(--soft) }
.list > p { padding: 14px 20px; border-top: 1px solid var(--line) }
.emblem { display: grid; place-items: center; width: 28px; height: 28px; border-radius: 8px; background: var(--wash); color: var(--tone) }
.count { min-width: 24px; padding: 1px 8px; border-radius: 99px; background: var(--wash); font-size: 0.8rem; text-align: center }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
th, td { padding: 11px 10px; border-top: 1px solid var(--line); text-align: left; vertical-align: middle; font-weight: 400; overflow: clip }
tr > :first-child { padding-left: 20px }
tr > :last-child { padding-right: 20px }
thead th { padding-block: 7px; background: var(--sunken); color: var(--soft); font-size: 0.78rem; font-weight: 560 }
.figure { text-align: right; font-variant-numeric: tabular-nums }
.writes thead .key { width: 33% }
.writes thead .tool { width: 14% }
.writes thead .tenant { width: 13% }
.writes thead .figure { width: 100px }
.dated .writes thead .key { width: 37% }
.dated .writes thead .figure { width: 215px }
.dated .writes time { white-space: normal }
.writes tbody tr { position: relative }
.writes tbody tr:is(:hover, :focus-within) { background: var(--sunken) }
.writes tbody tr:has(:focus-visible) { outline: 2px solid var(--accent); outline-offset: -2px }
.writes tbody th { overflow: visible }
.writes tbody th > * { display: block; overflow: clip }
.writes a { color: inherit; font-weight: 600; text-decoration: none; outline: 0 }
.writes a::after { content: ""; position: absolute; inset: 0 }
.writes time { position: relative }
.writes .why > div { display: flex; flex-wrap: wrap; align-items: center; gap: 3px 8px }
.writes .why > div > bdi { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden }
.digits > * + * { margin-left: 0.22em }
.preview > * + *::before { content: " · " }
.pager { display: flex; align-items: center; gap: 8px; padding: 10px 20px; border-top: 1px solid var(--line) }
.pager > span { margin-right: auto }

.crumb { justify-self: start; display: inline-flex; align-items: center; gap: 2px; margin: -8px 0 -10px -4px; min-height: 28px; font-weight: 560; text-decoration: none }
.subtitle { display: flex; flex-wrap: wrap; gap: 0 10px }
.subtitle > * { min-width: 0; overflow: clip }
.subtitle > .clip { flex: 1 1 120px }
.subtitle > :first-child { color: var(--ink); font-weight: 560 }
.subtitle > * + * { padding-left: 10px; border-left: 1px solid var(--edge) }
.title { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 12px }
.columns { display: grid; grid-template: "facts decide" auto "more decide" 1fr / minmax(0, 1fr) 410px; gap: 20px; align-items: start }
.columns > .stack { gap: 20px }
.columns > :nth-child(1) { grid-area: facts }
.columns > :nth-child(2) { grid-area: decide }
.columns > :nth-child(3) { grid-area: more }
#decide { scroll-margin-top: 100vh }
#decide.danger { border-color: var(--alarm); box-shadow: 0 0 0 1px var(--alarm) }
#decide.danger > h2 { color: var(--tone) }
.choice { display: grid; gap: 6px }
.buttons { display: flex; flex-wrap: wrap; gap: 10px }
.buttons > :first-child { flex: 1 }
hr { border: 0; border-top: 1px solid var(--line) }
.consequences { display: grid; gap: 4px; margin-top: 4px; padding-left: 18px }
.fields > div { display: grid; grid-template-columns: 150px minmax(0, 1fr); gap: 2px 16px; padding: 9px 0; border-top: 1px solid var(--line); align-items: baseline }
.fields > div:last-child { padding-bottom: 0 }
dt, dd, .text { min-width: 0; overflow: clip; overflow-clip-margin: 4px }
dt { color: var(--soft) }
dd .fields > div { grid-template-columns: minmax(0, 1fr) minmax(0, 2.5fr); padding: 5px 0 }
dd .fields > div:first-child { padding-top: 0; border: 0 }
dd dd .fields > div { grid-template-columns: minmax(0, 1fr); padding-left: 10px; border-left: 2px solid var(--line) }
.side .fields > div { grid-template-columns: 124px minmax(0, 1fr) }
.side .fields > div:has(.copyable) { grid-template-columns: minmax(0, 1fr) }
#parameters dd { font-weight: 520 }
.items { display: grid; gap: 6px; padding-left: 26px }
.items > ::marker { color: var(--soft); font-weight: 400 }
.text { white-space: pre-wrap }
.framed { padding: 8px 10px; border: 1px solid var(--edge); border-radius: 8px; background: var(--sunken); font-weight: 400 }
.long { max-height: 22rem; overflow: auto }
.timeline { padding: 0; list-style: none }
.timeline > li { position: relative; display: grid; grid-template-columns: 26px minmax(0, 1fr) auto; gap: 0 12px; padding-bottom: 18px }
.timeline > li:last-child { padding-bottom: 0 }
.timeline > li:not(:last-child)::before { content: ""; position: absolute; top: 28px; bottom: 2px; left: 12.5px; border-left: 1px solid var(--edge) }
.timeline .emblem { width: 26px; height: 26px; border-radius: 50% }
.timeline > li > div { display: grid; gap: 3px; padding-top: 2px; overflow: clip; grid-template-columns: minmax(0, 1fr) }
.timeline > li > .aside { padding-top: 3px }
.timeline p { overflow-wrap: anywhere }
.detail { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 8px; align-items: baseline; font-size: 0.85rem }
.detail > span { color: var(--soft) }
.callout .detail, .callout .consequences + p, .callout .detail + p { margin-top: 6px }

.freezes { padding: 0; list-style: none }
.freezes > li { display: grid; grid-template-columns: 28px minmax(0, 1fr) fit-content(160px); gap: 6px 12px; align-items: start; padding: 12px 0; border-top: 1px solid var(--line) }
.freezes > li:last-child { padding-bottom: 0 }
.freezes > li > div { display: grid; gap: 2px; overflow: clip; grid-template-columns: minmax(0, 1fr) }
.gauge { display: grid; grid-template-columns: minmax(0, 1fr) 38px; align-items: center; gap: 10px; color: var(--tone); font-weight: 590; text-align: right }
.gauge svg { width: 100%; height: 8px; fill: var(--tone) }
.gauge rect:first-child { fill: var(--line) }

.tiles { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 20px }
.tiles .card { position: relative }
.tiles .card:has(a:hover) { border-color: var(--edge) }
.tiles a { color: inherit; text-decoration: none }
.tiles a::after { content: ""; position: absolute; inset: 0 }
.tiles dd .aside { font-size: 1rem; letter-spacing: 0 }
#counts .card { display: flex; align-items: center; justify-content: space-between; gap: 8px; padding-block: 10px }
#counts dd { flex: none; margin: 0; font-size: 1.3rem }
.tiles dt { display: flex; align-items: center; gap: 9px }
.tiles dd { margin-top: 8px; font-size: 1.9rem; font-weight: 640; letter-spacing: -0.02em }
.halves { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 20px; align-items: start }
th.state { width: 240px }
#tools thead th:first-child { width: 40% }
.chart thead th:first-child { width: 180px }
.chart svg { width: calc(100% - 54px); height: 12px; margin-right: 7px; vertical-align: -1px; overflow: visible; fill: var(--tone) }
.chart text { fill: var(--ink); font-size: 0.82rem }
`
