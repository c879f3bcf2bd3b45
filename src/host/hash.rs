use std::ptr;

use libc::c_int;
use redis_module::raw::{self, RedisModuleString};

use super::key::Key;
use super::text::Text;

const NO_FLAGS: c_int = raw::REDISMODULE_HASH_NONE as c_int;
const END: *const RedisModuleString = ptr::null();

/// `REDISMODULE_HASH_DELETE`, which the bindings leave out.
const DELETE: *mut RedisModuleString = ptr::without_provenance_mut(1);

impl Key<'_> {
    pub fn hash_get(&self, field: &Text) -> Option<Text> {
        let mut value = ptr::null_mut::<RedisModuleString>();
        // SAFETY: the list is one field, where to put its value, and a null. The value is ours.
        unsafe {
            api!(RedisModule_HashGet)(self.raw(), NO_FLAGS, field.raw(), &raw mut value, END);
            Text::from_raw(value)
        }
    }

    pub fn hash_set(&mut self, pairs: &[[&Text; 2]]) {
        for [field, value] in pairs {
            self.hash_write(field, value.raw());
        }
        self.replicate(c"HSET", pairs.as_flattened().iter().copied());
    }

    pub fn hash_remove(&mut self, fields: &[Text]) {
        for field in fields {
            self.hash_write(field, DELETE);
        }
        if !fields.is_empty() {
            self.replicate(c"HDEL", fields);
        }
    }

    fn hash_write(&mut self, field: &Text, value: *mut RedisModuleString) {
        // SAFETY: the list is one field, a live string or `DELETE`, and a null. Both are copied.
        let set =
            |key| unsafe { api!(RedisModule_HashSet)(key, NO_FLAGS, field.raw(), value, END) };
        self.write((value == DELETE).into(), set);
    }
}
