/* A module whose listener writes to keys. After `LISTEN event key command...`, it runs the command
 * once, inside that event of that key. `LISTEN` alone replies how many commands have yet to run.
 * The event `unlinked` stands for the server's key event, which Redis 7.0 lacks. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { EVERY_CLASS = (1 << 15) - 1, KEY_EVENT = 17, MOST_RULES = 4, MOST_WORDS = 8 };

typedef struct { uint64_t id, version; } Event;
typedef struct { uint64_t version; void *key; } KeyInfo;

static void (*SetModuleAttribs)(void *, const char *, int, int);
static int (*CreateCommand)(void *, const char *, void *, const char *, int, int, int);
static int (*SubscribeToKeyspaceEvents)(void *, int, void *);
static int (*SubscribeToServerEvent)(void *, Event, void *);
static void *(*GetKeyNameFromModuleKey)(void *);
static void *(*CreateStringFromString)(void *, void *);
static const char *(*StringPtrLen)(void *, size_t *);
static void *(*Call)(void *, const char *, const char *, ...);
static void (*FreeCallReply)(void *);
static int (*ReplyWithLongLong)(void *, long long);

/* A rule with no words is free. */
static struct { size_t count; void *words[MOST_WORDS]; } rules[MOST_RULES];

static const char *text(void *string) { return StringPtrLen(string, NULL); }

static int on_event(void *context, int class, const char *event, void *key) {
  for (int rule = 0; rule < MOST_RULES; rule++) {
    size_t count = rules[rule].count;
    void **words = rules[rule].words;
    if (count && !strcmp(text(words[0]), event) && !strcmp(text(words[1]), text(key))) {
      rules[rule].count = 0;
      FreeCallReply(Call(context, text(words[2]), "v", words + 3, count - 3));
    }
  }
  return 0;
}

static void on_unlink(void *context, Event event, uint64_t cause, KeyInfo *info) {
  on_event(context, 0, "unlinked", GetKeyNameFromModuleKey(info->key));
}

static int listen(void *context, void **words, int count) {
  int waiting = 0;
  for (int rule = 0; rule < MOST_RULES; rule++) {
    if (!rules[rule].count) {
      for (; count > 1; count--)
        rules[rule].words[rules[rule].count++] = CreateStringFromString(NULL, *++words);
    }
    waiting += rules[rule].count > 0;
  }
  return ReplyWithLongLong(context, waiting);
}

/* A context starts with the function that looks up the others. */
#define LOOK_UP(name) (*(int (**)(const char *, void *))context)("RedisModule_" #name, &name)

int RedisModule_OnLoad(void *context, void **words, int count) {
  LOOK_UP(SetModuleAttribs);
  LOOK_UP(CreateCommand);
  LOOK_UP(SubscribeToKeyspaceEvents);
  LOOK_UP(SubscribeToServerEvent);
  LOOK_UP(GetKeyNameFromModuleKey);
  LOOK_UP(CreateStringFromString);
  LOOK_UP(StringPtrLen);
  LOOK_UP(Call);
  LOOK_UP(FreeCallReply);
  LOOK_UP(ReplyWithLongLong);
  SetModuleAttribs(context, "listener", 1, 1);
  SubscribeToServerEvent(context, (Event){KEY_EVENT, 1}, on_unlink);
  return SubscribeToKeyspaceEvents(context, EVERY_CLASS, on_event) ||
         CreateCommand(context, "listen", listen, "", 0, 0, 0);
}
