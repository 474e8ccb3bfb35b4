/** What the agent did, and the controls over what it may still do. */
export {}
