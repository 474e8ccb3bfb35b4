/** What the transform needs to know about one API that models are served through. */
import type * as Result from "effect/Result"
import type { Breakdown } from "./breakdown.ts"
import type { Fields } from "./json.ts"

/** One request and its reply. */
export interface Exchange {
  /** The names of the tools on offer. */
  readonly names: ReadonlySet<string>
  /** Tells the agent that the reply reached a length limit, where Effect's provider would not. */
  readonly noteLengthLimit: () => void
}

export type Mended<A> = Result.Result<A, Breakdown>

/**
 * Reads the events of one reply. It passes text on at once, and holds calls back until the reply is known to be whole.
 */
export interface Reader {
  /** Gives the events to pass on now. */
  readonly read: (event: Fields) => Mended<Array<Fields>>
  /** Gives the rest. `sawDone` says that the stream ended in `[DONE]`. */
  readonly finish: (sawDone: boolean) => Mended<Array<Fields>>
}

export interface Format {
  /** Matches the URL of a request. */
  readonly path: RegExp
  /** Changes a request's body so that strict endpoints accept it. It is safe to apply twice. */
  readonly mendRequest?: (body: Fields) => Fields
  /** Whether this is a whole reply, and not one event of a stream. */
  readonly isWhole: (value: Fields) => boolean
  readonly mendWhole: (body: Fields, exchange: Exchange) => Mended<Fields>
  readonly makeReader: (exchange: Exchange) => Reader
  /** Whether this event has new content from the model. A ping does not. */
  readonly hasContent: (event: Fields) => boolean
  /** Whether nothing follows this event. */
  readonly isLast: (event: Fields) => boolean
  /** A whole reply as events for a reader, for an endpoint that does not stream when it is asked to. */
  readonly toEvents: (body: Fields) => Array<Fields>
  /** A reader's events as a whole reply, for an endpoint that streams when it is not asked to. */
  readonly toWhole: (events: ReadonlyArray<Fields>) => Fields
  /** The text that Effect's provider expects after the last event. */
  readonly trailer: string
}
