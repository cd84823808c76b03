// A node is a token with its keys and values. Hypotheses share the nodes of their common past, so no key is ever
// moved, and a branch that dies gives its memory to the next token.

#include <stdlib.h>

#define BLOCK_BYTES (1 << 20)

typedef struct Node {
    struct Node *parent;  // or the next free one
    int32_t token, position, users;
    _Alignas(64) Kept kept[];
} Node;

typedef struct Block {
    struct Block *next;
    _Alignas(64) char nodes[];
} Block;

typedef struct {
    int64_t node_bytes, free_count;
    Node *free;
    Block *blocks;
} Nodes;

static void *allocated(int64_t bytes) { return aligned_alloc(64, (bytes + 63) / 64 * 64); }

static void give_back(Nodes *nodes, Node *node) {
    node->parent = nodes->free;
    nodes->free = node;
    nodes->free_count++;
}

// Says whether there is memory for so many new ones.
static int reserve(Nodes *nodes, int64_t count) {
    while (nodes->free_count < count) {
        int64_t more = MAX(1, MIN(4 * count, BLOCK_BYTES / nodes->node_bytes));
        Block *block = allocated(sizeof(Block) + more * nodes->node_bytes);
        if (!block) return 0;
        block->next = nodes->blocks;
        nodes->blocks = block;
        while (more--) give_back(nodes, (Node *)(block->nodes + more * nodes->node_bytes));
    }
    return 1;
}

static Node *child_of(Nodes *nodes, Node *parent, int token) {
    Node *node = nodes->free;
    nodes->free = node->parent;
    nodes->free_count--;
    node->parent = parent, node->token = token, node->position = parent ? parent->position + 1 : 0, node->users = 1;
    if (parent) parent->users++;
    return node;
}

// The caller holds only the last.
static Node *chain_of(Nodes *nodes, const int32_t *tokens, int64_t count) {
    Node *last = NULL;
    for (int64_t at = 0; at < count; at++) {
        last = child_of(nodes, last, tokens[at]);
        if (last->parent) last->parent->users--;
    }
    return last;
}

static void release(Nodes *nodes, Node *node) {
    while (node && !--node->users) {
        Node *parent = node->parent;
        give_back(nodes, node);
        node = parent;
    }
}

static void list_path(Node *node, Kept **path) {
    for (; node; node = node->parent) path[node->position] = node->kept;
}

static void free_nodes(Nodes *nodes) {
    for (Block *block = nodes->blocks, *next; block; block = next) next = block->next, free(block);
}
